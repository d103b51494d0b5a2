// DWARF's stack machine, for frames and for variables. It has no branches, so it always ends;
// compilers use them only to compute values that are not pointers.
#include <heapcore/symbols/debug.h>

#include <dwarf.h>

enum {
	DEEPEST_STACK = 16
};

struct machine {
	const struct hc_setting *setting;
	uint64_t stack[DEEPEST_STACK];
	unsigned depth;
	bool failed, is_value;
	uint64_t home; // of the value on top, while it is an unchanged copy of a register or a word
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == DEEPEST_STACK)
		machine->failed = true;
	else
		machine->stack[machine->depth++] =
			machine->setting->core->mem.word == 4 ? (uint32_t)value : value;
	machine->home = HC_NO_HOME;
}

static uint64_t pop(struct machine *machine)
{
	machine->failed |= !machine->depth;
	return machine->depth ? machine->stack[--machine->depth] : 0;
}

// For the bases of the setting, where 0 means unknown.
static void push_from(struct machine *machine, uint64_t base, uint64_t offset)
{
	machine->failed |= !base;
	push(machine, base + offset);
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	const struct hc_arch *arch = machine->setting->core->arch;
	const struct hc_call *call = machine->setting->call;

	if (!call || number >= arch->dwarf_count ||
	    !(call->known >> arch->dwarf_registers[number] & 1)) {
		machine->failed = true;
		return;
	}
	push(machine, call->values[arch->dwarf_registers[number]] + offset);
	if (!offset)
		machine->home = call->homes[arch->dwarf_registers[number]];
}

static void push_memory(struct machine *machine, uint64_t size)
{
	const struct hc_mem *mem = &machine->setting->core->mem;
	uint64_t address = pop(machine), value = 0;

	machine->failed |= size > sizeof(value) || !hc_mem_read(mem, address, &value, size);
	push(machine, value);
	if (size == mem->word)
		machine->home = address;
}

// An operand that is kept in .debug_addr.
static void push_indexed(struct machine *machine, const Dwarf_Op *op, bool is_address)
{
	Dwarf_Attribute *attribute = machine->setting->attribute, operand;
	uint64_t value = 0;

	machine->failed |= !attribute || dwarf_getlocation_attr(attribute, op, &operand) ||
			   (is_address ? dwarf_formaddr : dwarf_formudata)(&operand, &value);
	push(machine, value + (is_address ? machine->setting->bias : 0));
}

static void calculate(struct machine *machine, unsigned atom)
{
	uint64_t right = pop(machine), left = pop(machine);

	switch (atom) {
	case DW_OP_plus:
		return push(machine, left + right);
	case DW_OP_minus:
		return push(machine, left - right);
	case DW_OP_mul:
		return push(machine, left * right);
	case DW_OP_and:
		return push(machine, left & right);
	case DW_OP_or:
		return push(machine, left | right);
	case DW_OP_xor:
		return push(machine, left ^ right);
	case DW_OP_shl:
		return push(machine, right < 64 ? left << right : 0);
	case DW_OP_shr:
		return push(machine, right < 64 ? left >> right : 0);
	case DW_OP_ge:
		return push(machine, (int64_t)left >= (int64_t)right);
	case DW_OP_swap:
		push(machine, right);
		return push(machine, left);
	default:
		machine->failed = true;
	}
}

static void step(struct machine *machine, const Dwarf_Op *op)
{
	const struct hc_setting *setting = machine->setting;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(machine, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(machine, op->number);
	case DW_OP_addr:
		return push(machine, op->number + setting->bias);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return push_indexed(machine, op, true);
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return push_indexed(machine, op, false);
	case DW_OP_reg0 ... DW_OP_reg31:
	case DW_OP_regx:
		machine->is_value = true;
		return push_register(
			machine,
			op->atom == DW_OP_regx ? op->number : op->atom - (uint64_t)DW_OP_reg0, 0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(machine, op->number, op->number2);
	case DW_OP_fbreg:
		return push_from(machine, setting->frame_base, op->number);
	case DW_OP_call_frame_cfa:
		return push_from(machine, setting->call ? setting->call->cfa : 0, 0);
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return push_from(machine, setting->tls_base, pop(machine));
	case DW_OP_plus_uconst:
		return push(machine, pop(machine) + op->number);
	case DW_OP_deref:
		return push_memory(machine, setting->core->mem.word);
	case DW_OP_deref_size:
		return push_memory(machine, op->number);
	case DW_OP_dup:
		return push(machine,
			    machine->depth ? machine->stack[machine->depth - 1] : pop(machine));
	case DW_OP_drop:
		pop(machine);
		machine->home = HC_NO_HOME;
		return;
	case DW_OP_stack_value:
		machine->is_value = true;
		return;
	case DW_OP_nop:
	case DW_OP_GNU_uninit:
		return;
	default:
		return calculate(machine, op->atom);
	}
}

static void end_piece(struct machine *machine, uint64_t size, struct hc_location *out)
{
	struct hc_piece piece = {.size = size, .value = pop(machine), .home = machine->home};

	if (!machine->failed)
		piece.kind = machine->is_value ? HC_PIECE_VALUE : HC_PIECE_MEMORY;
	out->pieces[out->count++] = piece;
	*machine = (struct machine){.setting = machine->setting};
}

void hc_locate(const struct hc_setting *setting, const Dwarf_Op *ops, size_t count,
	       struct hc_location *out)
{
	struct machine machine = {.setting = setting};

	out->count = 0;
	for (size_t i = 0; i < count && out->count < HC_MAX_PIECES; i++) {
		if (ops[i].atom == DW_OP_bit_piece) {
			machine.failed = true; // and later pieces would start in mid-byte
			break;
		}
		if (ops[i].atom == DW_OP_piece)
			end_piece(&machine, ops[i].number, out);
		else
			step(&machine, &ops[i]);
	}
	if (!out->count)
		end_piece(&machine, 0, out);
}

bool hc_locate_in_frame(const struct hc_setting *frame, Dwarf_Die *die, unsigned name,
			struct hc_location *out)
{
	struct hc_setting setting = *frame;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	setting.attribute = dwarf_attr(die, name, &attribute);
	if (!setting.attribute ||
	    dwarf_getlocation_addr(&attribute, setting.call->code - setting.bias, &ops, &count,
				   1) != 1)
		return false;
	hc_locate(&setting, ops, count, out);
	return true;
}
