/* The settings that differ between the launching host and the hosts that it reaches. */
#ifndef CALLTAP_HOSTS_SIDES_H
#define CALLTAP_HOSTS_SIDES_H

#include "launcher/cli/options.h"

#define ACCEL_PATH "ACCEL_APP_PATH"
#define ACCEL_LIBRARY_PATH "ACCEL_APP_LD_LIBRARY_PATH"
#define START_LIST "DACS_START_ENV_LIST"

/* On a host that was reached: the run's path on the launching host, and what tells it from others.
 */
#define ORIGIN_PATH "CALLTAP_ORIGIN"
#define ORIGIN_ID "CALLTAP_ORIGIN_ID"

/*
 * Before a program is started here: puts the HOST_APP paths in front, and copies what the other
 * hosts need into CALLTAP_ variables, which reach every child. 0, or -1 after a message.
 */
int sides_prepare_host(void);

/* The launcher's value of one of the variables that were copied, or NULL. */
const char *side_setting(const char *name);

/* On a host that was reached, what the launching host has worked out for it. Else NULL. */
const char *side_forwarded(const char *name);

/* Sets the ORIGIN variables to this run, unless it is part of another host's. */
void sides_name_origin(const char *run);

/* Adds each setting that the other hosts get, as NAME=value. */
void sides_add_settings(struct text *line);

/* On such a host: takes in those words, and then applies the ACCEL_APP paths and the start list. */
void sides_prepare_accelerator(const char *const *settings, size_t count);

/* Adds the events of this host's side to --event, which the other hosts must have been given. */
void sides_choose_events(struct arguments *arguments);

/* Takes the agents and the settings out of the environment, for a program of calltap's own. */
void sides_leave_run(void);

#endif
