// validate.h: checks that a module's tables refer only to what exists.
#ifndef FR_MODULE_VALIDATE_H
#define FR_MODULE_VALIDATE_H

#include "module/format.h"

// The first table with an index, offset or size out of range, or 0. After that the runtime follows
// them unchecked.
fr_section_kind fr_tables_find_flaw(const fr_module_tables *tables);

#endif
