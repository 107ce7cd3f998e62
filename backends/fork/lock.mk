modules_plait_fork_la_SOURCES += backends/fork/lock.c backends/fork/lock.h \
	backends/fork/lock_table.c backends/fork/lock_table.h backends/common/timed.h
