api_libplait_la_SOURCES += \
	api/store/entries.c \
	api/store/entries.h \
	api/store/store.c \
	api/store/table.c \
	api/store/table.h \
	api/store/wait.c \
	api/store/wait.h \
	api/store/worker.h
