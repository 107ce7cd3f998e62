api_libplait_la_SOURCES += \
	api/tree/path.c \
	api/tree/path.h \
	api/tree/steps.c \
	api/tree/steps.h \
	api/tree/tree.c
