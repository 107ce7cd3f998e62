api_libplait_la_SOURCES += \
	api/tree/path.c \
	api/tree/path.h \
	api/tree/tree.c
