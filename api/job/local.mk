api_libplait_la_SOURCES += \
	api/job/bar.c \
	api/job/call.c \
	api/job/check.c \
	api/job/executor.c \
	api/job/executor.h \
	api/job/finish.c \
	api/job/finish.h \
	api/job/fold.c \
	api/job/fold.h \
	api/job/inner.c \
	api/job/inner.h \
	api/job/job.h \
	api/job/meter.c \
	api/job/meter.h \
	api/job/outcome.c \
	api/job/pace.c \
	api/job/pace.h \
	api/job/tether.c \
	api/job/tether.h
