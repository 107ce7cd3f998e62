api_libplait_la_SOURCES += \
	api/pool/await.c \
	api/pool/await.h \
	api/pool/background.h \
	api/pool/backlog.c \
	api/pool/backlog.h \
	api/pool/board.c \
	api/pool/board.h \
	api/pool/fence.c \
	api/pool/fence.h \
	api/pool/helpers.c \
	api/pool/helpers.h \
	api/pool/idle.c \
	api/pool/idle.h \
	api/pool/pool.c \
	api/pool/pool.h
