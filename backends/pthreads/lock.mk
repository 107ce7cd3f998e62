modules_plait_pthreads_la_SOURCES += backends/pthreads/lock.c backends/pthreads/lock.h \
	backends/common/grants.h backends/common/timed.h
