/* A summary of slurm/summary.h for people. A failed write shows in ferror(). */
#pragma once

#include "report/svg.h"

#include <jansson.h>
#include <stdio.h>

void slurm_forms_text(FILE *out, const json_t *summary);

/* One HTML file, which loads nothing. */
void slurm_forms_page(FILE *out, const json_t *summary);

/* One of the summary's `jobs` as a row of CSV, or the headings for NULL. */
void slurm_forms_csv(FILE *out, const json_t *job);

/* plots.c: the report's two plots. Each takes the `slurm` member of a summary. */

/* Utilization with backfill's part of it, above the promises kept and missed at the same times. */
svg_drawer slurm_plot_utilization;

/* For each job: when it was promised a start, first expected to, and did. */
svg_drawer slurm_plot_clocks;
