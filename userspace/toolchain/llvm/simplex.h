/*
 * Finds amounts, none negative and with the smallest total cost, that keep given weighted sums of
 * them at or above their floors. It is the dual simplex method, which goes on from the last answer
 * when a floor changes, and which can tell that there is no answer.
 *
 * Answers need not be whole numbers. They are when the sums are the flows on a graph's edges, as
 * the counts of a function's regions nearly always are.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Its fields are private. */
struct llvm_simplex {
	size_t amount_count, sum_count;
	/*
	 * The variables are the amounts and then the sums. Each has either a column, and then
	 * stands at its floor, or a row, which gives it as a weighted sum of the columns.
	 */
	struct llvm_simplex_variable *variables;
	size_t *in_column, *in_row;
	double *cells; /* the rows */
	double *costs; /* how much the total cost grows with each column; never negative */
	uint64_t *work_left;
};

/*
 * Makes room for `max_sums` sums, and starts with all amounts 0. `costs` has a positive cost for
 * each amount. Every step is taken from *work_left. 0, -E2BIG or -ENOMEM. Call
 * llvm_simplex_deinit() even after a failure.
 */
int llvm_simplex_init(struct llvm_simplex *simplex, const double *costs, size_t amount_count,
		      size_t max_sums, uint64_t *work_left);
void llvm_simplex_deinit(struct llvm_simplex *simplex);

/* Adds a sum with one weight for each amount, and returns its number. Add all before solving. */
size_t llvm_simplex_add_sum(struct llvm_simplex *simplex, const double *weights, double floor);
/* Returns the floor that the sum had. */
double llvm_simplex_set_floor(struct llvm_simplex *simplex, size_t sum, double floor);

/* Returns 1 when all floors are met, 0 when they cannot be, or -E2BIG when the work has run out. */
int llvm_simplex_solve(struct llvm_simplex *simplex);
double llvm_simplex_amount(const struct llvm_simplex *simplex, size_t amount);
