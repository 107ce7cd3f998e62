# How other projects' builds find an installed Plait. These files hold no absolute path.
PACKAGE_FILES = api/package/plait.pc api/package/plait-loop.pc \
	api/package/PlaitConfig.cmake api/package/PlaitConfigVersion.cmake
EXTRA_DIST += $(PACKAGE_FILES:=.in)
CLEANFILES += $(PACKAGE_FILES)

pkgconfig_DATA += api/package/plait.pc
if HAVE_LIBUV
pkgconfig_DATA += api/package/plait-loop.pc
endif
cmakedir = $(libdir)/cmake/Plait
cmake_DATA = api/package/PlaitConfig.cmake api/package/PlaitConfigVersion.cmake

$(PACKAGE_FILES): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|[@]version@|$(VERSION)|' \
		-e 's|[@]pkgconfig_to_lib@|$(call relative,$(pkgconfigdir),$(libdir))|' \
		-e 's|[@]lib_to_prefix@|$(call relative,$(libdir),$(prefix))|' \
		-e 's|[@]lib_to_include@|$(call relative,$(libdir),$(includedir))|' $< >$@
