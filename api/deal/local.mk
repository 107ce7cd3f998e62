api_libplait_la_SOURCES += \
	api/deal/dealer.c \
	api/deal/dealer.h \
	api/deal/local.c \
	api/deal/output.c \
	api/deal/output.h \
	api/deal/poll.c \
	api/deal/replies.c \
	api/deal/resume.c \
	api/deal/resume.h \
	api/deal/source.c \
	api/deal/source.h \
	api/deal/spool.c \
	api/deal/spool.h \
	api/deal/stream.c \
	api/deal/stream.h \
	api/deal/transport.c \
	api/deal/transport.h
