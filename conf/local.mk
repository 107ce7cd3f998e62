# Installed as examples, so that an install never replaces a file that someone has edited.
confexampledir = $(pkgdatadir)/conf
dist_confexample_DATA = \
	conf/cluster.conf \
	conf/container.conf \
	conf/laptop.conf \
	conf/plait.conf \
	conf/slurm.conf
EXTRA_DIST += conf/generate.py

dist_confexample_DATA += conf/slurm-mpi.sbatch conf/slurm-remote.sbatch
confexample_DATA = conf/plait-worker@.service
EXTRA_DIST += conf/plait-worker.service.in
CLEANFILES += conf/plait-worker@.service
conf/plait-worker@.service: conf/plait-worker.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) conf && sed -e 's|[@]bindir@|$(bindir)|' \
		$(top_srcdir)/conf/plait-worker.service.in >$@

# Rewrites conf/plait.conf and the reference in docs/settings.md. Run it after changing a setting.
.PHONY: settings-docs
settings-docs: all-am
	$(AM_V_GEN)$(PYTHON3) $(top_srcdir)/conf/generate.py cli/plait $(top_srcdir)
