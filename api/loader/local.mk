api_libplait_la_SOURCES += \
	api/loader/admit.c \
	api/loader/admit.h \
	api/loader/builtin.c \
	api/loader/builtin.h \
	api/loader/loader.c \
	api/loader/loader.h \
	api/loader/observe.c \
	api/loader/observe.h \
	api/loader/query.c \
	api/loader/search.c \
	api/loader/search.h \
	api/loader/table.c \
	api/loader/table.h
