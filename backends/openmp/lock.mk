modules_plait_openmp_la_SOURCES += backends/openmp/lock.c backends/openmp/lock.h \
	backends/common/grants.h backends/common/timed.h
