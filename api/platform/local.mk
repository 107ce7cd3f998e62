api_libplait_la_SOURCES += \
	api/platform/memory.c \
	api/platform/platform.h \
	api/platform/thread.c \
	api/platform/wait.c
