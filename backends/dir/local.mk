plugin_LTLIBRARIES += modules/plait-dir.la
modules_plait_dir_la_SOURCES = backends/dir/arbiter.c backends/dir/claim.c backends/dir/module.h \
	backends/dir/parent.c backends/dir/plugin.c backends/dir/process.c backends/dir/readers.c \
	backends/dir/record.c \
	backends/dir/record.h backends/dir/survey.c backends/dir/visible.c
modules_plait_dir_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_dir_la_LIBADD = $(COMMON)
