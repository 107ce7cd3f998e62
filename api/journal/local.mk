api_libplait_la_SOURCES += \
	api/journal/directory.c \
	api/journal/directory.h \
	api/journal/format.c \
	api/journal/format.h \
	api/journal/ids.c \
	api/journal/ids.h \
	api/journal/index.c \
	api/journal/index.h \
	api/journal/list.c \
	api/journal/recall.c \
	api/journal/recall.h \
	api/journal/scan.c \
	api/journal/scan.h \
	api/journal/turn.c \
	api/journal/turn.h
