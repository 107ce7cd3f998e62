api_libplait_la_SOURCES += \
	api/worker/build.c \
	api/worker/build.h \
	api/worker/descendants.c \
	api/worker/descendants.h \
	api/worker/desk.c \
	api/worker/desk.h \
	api/worker/digest.c \
	api/worker/digest.h \
	api/worker/float.h \
	api/worker/guard.c \
	api/worker/guard.h \
	api/worker/load.c \
	api/worker/run.c \
	api/worker/surroundings.c \
	api/worker/surroundings.h \
	api/worker/tasks.c \
	api/worker/tasks.h \
	api/worker/wire.c \
	api/worker/wire.h \
	api/worker/worker.h
