api_libplait_la_SOURCES += \
	api/base/arguments.c \
	api/base/cancel.c \
	api/base/cancel.h \
	api/base/error.c \
	api/base/error.h \
	api/base/global.c \
	api/base/global.h \
	api/base/shared.c \
	api/base/shared.h \
	api/base/spin.h \
	api/base/thread.c \
	api/base/thread.h \
	api/base/version.c
