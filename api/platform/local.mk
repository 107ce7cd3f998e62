api_libplait_la_SOURCES += \
	api/platform/affinity.c \
	api/platform/cgroup.c \
	api/platform/cpus.h \
	api/platform/library.c \
	api/platform/library.h \
	api/platform/memory.c \
	api/platform/platform.h \
	api/platform/thread.c \
	api/platform/wait.c
api_libplait_la_SOURCES += api/platform/suspend.h
