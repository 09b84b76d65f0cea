/*
 * detectors.h
 *		Declares each detector that detectors.def lists.
 */
#ifndef IDEMKEY_RULES_DETECTORS_H
#define IDEMKEY_RULES_DETECTORS_H

#include "lint/report/detector.h"

#define DETECTOR(name) extern const Detector name##_detector;
#include "lint/rules/detectors.def"
#undef DETECTOR

#endif /* IDEMKEY_RULES_DETECTORS_H */
