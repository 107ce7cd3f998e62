api_libplait_la_SOURCES += \
	api/async/cells.c \
	api/async/cells.h \
	api/async/dispatch.c \
	api/async/future.c \
	api/async/future.h \
	api/async/jobs.c \
	api/async/origin.c \
	api/async/origin.h \
	api/async/promise.c \
	api/async/queue.c \
	api/async/queue.h \
	api/async/runner.c \
	api/async/wait.c \
	api/async/work.c \
	api/async/work.h \
	api/async/work_queue.h
