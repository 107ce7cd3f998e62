plugin_LTLIBRARIES += modules/plait-exec.la
modules_plait_exec_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_exec_la_SOURCES = backends/exec/plugin.c
