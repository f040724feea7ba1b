/*
 * Shares an LLVM module's counters with the agent.
 *
 * The counters and the MC/DC bitmaps are shared in place, and the lists of value profiles get
 * shadows (see counters/region.h). If sharing fails, LLVM's own runtime stays in charge.
 */
#include "llvm/module.h"

#include "counters/sys.h"
#include "llvm/stock.h"
#include "llvm/values.h"

#define OLDEST_RAW_VERSION 8
#define NEWEST_RAW_VERSION 11
/* Flags in the upper half of what __llvm_profile_get_version() returns. */
#define VARIANT_IR (1ULL << 56)
#define VARIANT_CORRELATED (1ULL << 59)
#define VARIANT_SINGLE_BYTE (1ULL << 60)
#define VARIANT_TEMPORAL (1ULL << 63)

#define QUOTE(text) #text
#define ALIGNED_SECTION(name, alignment, content)                                                  \
	__asm__(".pushsection " name ", \"awR\", %progbits\n"                                      \
		".balign " QUOTE(alignment) "\n" content "\n.popsection")

/*
 * Gives the counters and the bitmaps pages of their own without a linker script, which gold and
 * mold lack. An output section takes the largest alignment of its inputs, so these empty inputs
 * make both sections start on a page. Each section is then followed by the guard section, on a new
 * page, or by LLVM's own constant records.
 */
ALIGNED_SECTION("__llvm_prf_cnts", REGION_ALIGNMENT, "");
ALIGNED_SECTION("__llvm_prf_bits", REGION_ALIGNMENT, "");
ALIGNED_SECTION("__profkeep_guard", REGION_ALIGNMENT, ".byte 0");

/* The link flags ask for this symbol, which makes the linker take this file from the archive. */
const char profkeep_llvm_anchor;

static struct region region;
static bool started, shared;

static struct region_span *add_span(struct region_span span)
{
	if (!span.size)
		return NULL;
	region.spans[region.span_count] = span;
	return &region.spans[region.span_count++];
}

static struct image_range range_of(struct region_span span)
{
	return (struct image_range){span.start, (char *)span.start + span.size};
}

/* Testing for the version function is not enough: a library could find another module's. */
static bool is_instrumented(void)
{
	return STOCK_SPAN(__llvm_prf_cnts).size && __llvm_profile_get_version;
}

/* Returns whether the agent now has the module's counters. */
static bool share(void)
{
	struct region_span *heads = NULL, *nodes = NULL;

	if (!is_instrumented())
		return false;

	uint64_t version = __llvm_profile_get_version();

	region.kind = REGION_LLVM;
	if ((uint32_t)version < OLDEST_RAW_VERSION || (uint32_t)version > NEWEST_RAW_VERSION ||
	    (version & (VARIANT_CORRELATED | VARIANT_TEMPORAL))) {
		profkeep_region_refuse(&region, REFUSAL_VERSION, version);
		return false;
	}
	if (!STOCK_SPAN(__llvm_prf_data).size)
		return false;
	/* Single-byte counters do not start at zero, so a child inherits them. */
	add_span(STOCK_SPAN(__llvm_prf_cnts, .is_inherited = version & VARIANT_SINGLE_BYTE));
	add_span(STOCK_SPAN(__llvm_prf_bits));
	if (STOCK_SPAN(__llvm_prf_vals).size && STOCK_SPAN(__llvm_prf_vnds).size) {
		heads = add_span(STOCK_SPAN(__llvm_prf_vals, .is_shadow = true));
		nodes = add_span(STOCK_SPAN(__llvm_prf_vnds, .is_shadow = true));
	}
	region.lacks_lines = version & VARIANT_IR;
	region.bystanders[0] = range_of(STOCK_SPAN(__llvm_prf_data));
	region.bystanders[1] = range_of(STOCK_SPAN(__llvm_prf_vals));
	region.bystanders[2] = range_of(STOCK_SPAN(__llvm_prf_vnds));
	region.bystanders[3] = range_of(STOCK_SPAN(__llvm_prf_vtab));
	if (profkeep_region_share(&region) < 0)
		return false;
	if (heads && nodes && profkeep_values_start)
		profkeep_values_start(&region, heads, nodes, (uint32_t)version);
	return true;
}

static void start(void)
{
	if (!started)
		shared = share();
	started = true;
}

/* Runs before the module's own constructors, which may start threads, fork or crash. */
REGION_RUN_FROM(".init_array.00000", start);

bool profkeep_llvm_stock_is_in_charge(void)
{
	start();
	return !shared && is_instrumented();
}

void profkeep_llvm_reset(void)
{
	profkeep_region_renew(&region, false);
}
