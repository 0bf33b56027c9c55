// validate.h: checks that a module's tables refer only to what exists and is understood.
#ifndef FR_MODULE_VALIDATE_H
#define FR_MODULE_VALIDATE_H

#include "module/format.h"

// The first table with a flag, a kind or an unused field that this release gives no meaning, or 0.
fr_section_kind fr_tables_find_novelty(const fr_module_tables *tables);

// The first table with an index, offset or size out of range, or 0. After that the runtime follows
// them unchecked.
fr_section_kind fr_tables_find_flaw(const fr_module_tables *tables);

#endif
