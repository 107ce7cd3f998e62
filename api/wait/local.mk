api_libplait_la_SOURCES += \
	api/wait/graph.c \
	api/wait/graph.h
