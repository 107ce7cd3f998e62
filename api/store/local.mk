api_libplait_la_SOURCES += \
	api/store/objects.c \
	api/store/objects.h \
	api/store/store.c \
	api/store/table.c \
	api/store/table.h \
	api/store/worker.h
