# Installed as examples, so that an install never replaces a file that someone has edited.
confexampledir = $(pkgdatadir)/conf
dist_confexample_DATA = \
	conf/cluster.conf \
	conf/container.conf \
	conf/laptop.conf \
	conf/plait.conf \
	conf/slurm.conf
EXTRA_DIST += conf/generate.py

# Rewrites conf/plait.conf and the reference in docs/settings.md. Run it after changing a setting.
.PHONY: settings-docs
settings-docs: all-am
	$(AM_V_GEN)$(PYTHON3) $(top_srcdir)/conf/generate.py cli/plait $(top_srcdir)
