api_libplait_la_SOURCES += \
	api/team/budget.c \
	api/team/budget.h \
	api/team/gate.c \
	api/team/gate.h \
	api/team/gates.c \
	api/team/history.c \
	api/team/history.h \
	api/team/ranges.c \
	api/team/ranges.h \
	api/team/schedule.c \
	api/team/team.h \
	api/team/watch.c
