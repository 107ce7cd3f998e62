api_libplait_la_SOURCES += \
	api/team/gate.c \
	api/team/gate.h \
	api/team/schedule.c \
	api/team/team.h \
	api/team/watch.c
