#include "frame.h"

#include <errno.h>

/* DW_EH_PE_*: the form of a pointer in the low four bits, what it is relative to in the next. */
enum {
	POINTER_NATIVE = 0x00,
	POINTER_U16 = 0x02,
	POINTER_U32 = 0x03,
	POINTER_U64 = 0x04,
	POINTER_S16 = 0x0a,
	POINTER_S32 = 0x0b,
	POINTER_S64 = 0x0c,
	POINTER_FORM = 0x0f,
	POINTER_FROM_ITSELF = 0x10,
	POINTER_FROM_HEADER = 0x30,
	POINTER_BASE = 0x70,
};

static uint64_t get_pointer(struct jit_reader *in, uint8_t encoding)
{
	switch (encoding & POINTER_FORM) {
	case POINTER_NATIVE:
	case POINTER_U64:
	case POINTER_S64:
		return jit_get_uint(in, 8);
	case POINTER_U32:
		return jit_get_uint(in, 4);
	case POINTER_S32:
		return (int32_t)jit_get_uint(in, 4);
	case POINTER_U16:
		return jit_get_uint(in, 2);
	case POINTER_S16:
		return (int16_t)jit_get_uint(in, 2);
	default:
		return jit_get_leb(in);
	}
}

/* The CIE or FDE at `offset`, without its length. */
static struct jit_reader entry_at(struct jit_reader section, uint64_t offset)
{
	jit_take(&section, offset);
	return jit_take(&section, jit_get_uint(&section, 4));
}

/*
 * Reads a CIE into `frame`. Also sets how the CIE's FDEs encode addresses, and whether they carry
 * augmentation data. False for a CIE that is damaged or not supported.
 */
static bool read_cie(struct jit_reader in, struct jit_frame *frame, uint8_t *encoding,
		     bool *augmented)
{
	uint32_t id = jit_get_uint(&in, 4);

	*frame = (struct jit_frame){.version = jit_get_uint(&in, 1)};

	const char *letters = jit_get_text(&in);

	frame->factors = in;
	jit_get_leb(&in);
	jit_get_leb(&in);
	if (frame->version == 1)
		jit_get_uint(&in, 1);
	else
		jit_get_leb(&in);
	frame->factors.size -= in.size;

	*encoding = POINTER_NATIVE;
	*augmented = letters[0] == 'z';
	if (id || (frame->version != 1 && frame->version != 3) || (letters[0] && !*augmented))
		return false;

	struct jit_reader data = jit_take(&in, *augmented ? jit_get_leb(&in) : 0);

	/* The personality routine and its data matter only to exceptions, and are dropped. */
	for (; *letters; letters++) {
		if (*letters == 'R')
			*encoding = jit_get_uint(&data, 1);
		else if (*letters == 'P')
			get_pointer(&data, jit_get_uint(&data, 1));
		else if (*letters == 'L')
			jit_get_uint(&data, 1);
		else if (*letters == 'S')
			frame->is_signal = true;
	}
	frame->cie_program = in;
	return !in.failed && !data.failed;
}

int jit_frame_next(struct jit_frame_walk *walk, struct jit_frame *frame, uint64_t *code_address)
{
	while (walk->offset < walk->section.size) {
		struct jit_reader in = entry_at(walk->section, walk->offset);
		size_t body = walk->offset + 4;
		uint8_t encoding;
		bool augmented;

		if (!in.size)
			return in.failed ? -EBADMSG : 0;
		walk->offset = body + in.size;

		uint32_t cie_distance = jit_get_uint(&in, 4);

		if (!cie_distance)
			continue;
		if (!read_cie(entry_at(walk->section, body - cie_distance), frame, &encoding,
			      &augmented))
			return -EBADMSG;
		*code_address = get_pointer(&in, encoding);
		if ((encoding & POINTER_BASE) == POINTER_FROM_ITSELF)
			*code_address += walk->address + body + 4;
		get_pointer(&in, encoding);
		if (augmented)
			jit_take(&in, jit_get_leb(&in));
		frame->fde_program = in;
		return in.failed ? -EBADMSG : 1;
	}
	return 0;
}

int jit_frame_find(const void *eh_frame, size_t size, uint64_t code_address,
		   struct jit_frame *frame)
{
	struct jit_frame_walk walk = {{eh_frame, size, false}, (uintptr_t)eh_frame, 0};
	size_t count = 0;
	uint64_t address;
	int r;

	for (; (r = jit_frame_next(&walk, frame, &address)) > 0; count++)
		if (address == code_address)
			return 0;
	return r == 0 && count == 1 ? 0 : -EBADMSG;
}

/*
 * Writes a CIE and an FDE, and returns the FDE's offset from the CIE. With `relative`, `address`
 * is also an offset from the CIE.
 */
static size_t put_entries(struct jit_writer *out, const struct jit_frame *frame, bool relative,
			  uint64_t address, uint32_t code_size)
{
	size_t cie = jit_begin_length(out), width = relative ? 4 : 8;

	jit_put_uint(out, 0, 4);
	jit_put_uint(out, frame->version, 1);
	jit_put_text(out, frame->is_signal ? "zRS" : "zR");
	jit_put(out, frame->factors.data, frame->factors.size);
	jit_put_leb(out, 1);
	jit_put_uint(out, relative ? POINTER_FROM_ITSELF | POINTER_S32 : POINTER_U64, 1);
	jit_put(out, frame->cie_program.data, frame->cie_program.size);
	jit_put_padding(out, cie);
	jit_end_length(out, cie);

	size_t fde = jit_begin_length(out);

	jit_put_uint(out, out->size - cie, 4);
	jit_put_uint(out, relative ? address - (out->size - cie) : address, width);
	jit_put_uint(out, code_size, width);
	jit_put_leb(out, 0);
	jit_put(out, frame->fde_program.data, frame->fde_program.size);
	jit_put_padding(out, fde);
	jit_end_length(out, fde);
	return fde - cie;
}

void jit_frame_put(struct jit_writer *out, const struct jit_frame *frame, uint64_t address,
		   uint32_t code_size)
{
	put_entries(out, frame, false, address, code_size);
}

size_t jit_frame_put_relative(struct jit_writer *out, const struct jit_frame *frame,
			      uint32_t distance, uint32_t code_size)
{
	return put_entries(out, frame, true, -(uint64_t)distance, code_size);
}

void jit_frame_put_header(struct jit_writer *out, uint32_t frames_size, uint32_t count)
{
	static const uint8_t forms[] = {1, POINTER_FROM_ITSELF | POINTER_S32, POINTER_U32,
					POINTER_FROM_HEADER | POINTER_S32};

	jit_put(out, forms, sizeof(forms));
	jit_put_uint(out, -(frames_size + sizeof(forms)), 4);
	jit_put_uint(out, count, 4);
}

void jit_frame_put_table(struct jit_writer *out, const struct jit_frame *frame, uint32_t distance,
			 uint32_t code_size)
{
	size_t start = out->size;
	size_t fde = jit_frame_put_relative(out, frame, distance, code_size);

	jit_put_uint(out, 0, 4);

	size_t header = out->size - start;

	jit_frame_put_header(out, header, 1);
	jit_put_uint(out, -(header + distance), 4);
	jit_put_uint(out, fde - header, 4);
}
