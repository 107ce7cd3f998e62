api_libplait_la_SOURCES += \
	api/map/announce.c \
	api/map/announce.h \
	api/map/both.c \
	api/map/loading.c \
	api/map/loading.h \
	api/map/plain.c \
	api/map/plan.c \
	api/map/plan.h \
	api/map/run.c \
	api/map/run.h \
	api/map/serve.c \
	api/map/share.c \
	api/map/single.c \
	api/map/single.h
