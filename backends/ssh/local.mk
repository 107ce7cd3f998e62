plugin_LTLIBRARIES += modules/plait-ssh.la
modules_plait_ssh_la_SOURCES = backends/ssh/plugin.c
modules_plait_ssh_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_ssh_la_LIBADD = $(COMMON)
