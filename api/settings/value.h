/* The types of settings: what each accepts, and what it means. */
#ifndef PL_VALUE_H
#define PL_VALUE_H

#include "settings/text.h"

#include <plait/plugin.h>

/* Fills in the value's numbers. False if the setting does not accept the text. */
bool pl_value_parse(const plait_setting *setting, const char *text, plait_value *value);
/* Adds what the setting accepts, in words. */
void pl_value_describe(const plait_setting *setting, pl_buffer *out);
/* Adds a value as it may be shown: without secrets, and a boolean or choice in its usual form. */
void pl_value_show(const plait_setting *setting, const char *text, pl_buffer *out);

/* The count that a `workers` value asks for, when `available` are there; 0 if the text is bad. */
unsigned pl_workers_parse(const char *text, unsigned available);

#endif
