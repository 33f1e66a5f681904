"""From a study's answers to its results, figures and report. The mathematics is in `annotation.statistics`."""
