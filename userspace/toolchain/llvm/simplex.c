#include "toolchain/llvm/simplex.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CELLS (1U << 22)
#define TOLERANCE 1e-6
#define NONE SIZE_MAX

struct llvm_simplex_variable {
	double value;
	double floor;
	size_t column; /* or NONE */
};

static double *row_at(const struct llvm_simplex *simplex, size_t row)
{
	return simplex->cells + row * simplex->amount_count;
}

static bool spend(struct llvm_simplex *simplex, uint64_t steps)
{
	bool has_enough = *simplex->work_left > steps;

	*simplex->work_left = has_enough ? *simplex->work_left - steps : 0;
	return has_enough;
}

int llvm_simplex_init(struct llvm_simplex *simplex, const double *costs, size_t amount_count,
		      size_t max_sums, uint64_t *work_left)
{
	*simplex = (struct llvm_simplex){.amount_count = amount_count};
	simplex->work_left = work_left;
	if (amount_count + 1 > MAX_CELLS / (max_sums + 1) ||
	    !spend(simplex, amount_count * max_sums))
		return -E2BIG;
	simplex->variables = calloc(amount_count + max_sums + 1, sizeof(*simplex->variables));
	simplex->in_column = calloc(amount_count + 1, sizeof(*simplex->in_column));
	simplex->in_row = calloc(max_sums + 1, sizeof(*simplex->in_row));
	simplex->cells = calloc((amount_count + 1) * (max_sums + 1), sizeof(*simplex->cells));
	simplex->costs = calloc(amount_count + 1, sizeof(*simplex->costs));
	if (!simplex->costs || !simplex->variables || !simplex->in_column || !simplex->in_row ||
	    !simplex->cells)
		return -ENOMEM;
	for (size_t column = 0; column < amount_count; column++) {
		simplex->variables[column].column = column;
		simplex->in_column[column] = column;
		simplex->costs[column] = costs[column];
	}
	return 0;
}

void llvm_simplex_deinit(struct llvm_simplex *simplex)
{
	free(simplex->variables);
	free(simplex->in_column);
	free(simplex->in_row);
	free(simplex->cells);
	free(simplex->costs);
	*simplex = (struct llvm_simplex){0};
}

size_t llvm_simplex_add_sum(struct llvm_simplex *simplex, const double *weights, double floor)
{
	size_t sum = simplex->sum_count++, variable = simplex->amount_count + sum;

	memcpy(row_at(simplex, sum), weights, simplex->amount_count * sizeof(*weights));
	simplex->variables[variable] = (struct llvm_simplex_variable){0, floor, NONE};
	simplex->in_row[sum] = variable;
	return sum;
}

/* Changes the value of a column's variable, and so those of the rows. */
static void move(struct llvm_simplex *simplex, size_t column, double change)
{
	simplex->variables[simplex->in_column[column]].value += change;
	for (size_t row = 0; row < simplex->sum_count; row++)
		simplex->variables[simplex->in_row[row]].value +=
			row_at(simplex, row)[column] * change;
}

double llvm_simplex_set_floor(struct llvm_simplex *simplex, size_t sum, double floor)
{
	struct llvm_simplex_variable *variable = &simplex->variables[simplex->amount_count + sum];
	double before = variable->floor;

	variable->floor = floor;
	if (variable->column != NONE) {
		spend(simplex, simplex->sum_count);
		move(simplex, variable->column, floor - variable->value);
	}
	return before;
}

/*
 * A row that is below its floor, or NONE. Here and in choose_column() the lowest variable wins a
 * tie. That is Bland's rule, which keeps the method from going round in a circle.
 */
static size_t choose_row(const struct llvm_simplex *simplex)
{
	size_t best = NONE;

	for (size_t row = 0; row < simplex->sum_count; row++) {
		size_t index = simplex->in_row[row];
		const struct llvm_simplex_variable *variable = &simplex->variables[index];

		if (variable->value < variable->floor - TOLERANCE &&
		    (best == NONE || index < simplex->in_row[best]))
			best = row;
	}
	return best;
}

/* The column that raises a row at the least cost, or NONE when no column raises it. */
static size_t choose_column(const struct llvm_simplex *simplex, size_t row)
{
	const double *weights = row_at(simplex, row);
	size_t best = NONE;
	double best_cost = 0;

	for (size_t column = 0; column < simplex->amount_count; column++) {
		if (weights[column] < TOLERANCE)
			continue;

		double cost = simplex->costs[column] / weights[column];

		if (best == NONE || cost < best_cost - TOLERANCE ||
		    (cost < best_cost + TOLERANCE &&
		     simplex->in_column[column] < simplex->in_column[best])) {
			best = column;
			best_cost = cost;
		}
	}
	return best;
}

/* Replaces a column's variable in `cells` by the weighted sum that now gives it. */
static void substitute(struct llvm_simplex *simplex, double *cells, size_t column,
		       const double *weights)
{
	double factor = cells[column];

	if (factor == 0)
		return;
	cells[column] = 0;
	for (size_t i = 0; i < simplex->amount_count; i++)
		cells[i] += factor * weights[i];
	spend(simplex, simplex->amount_count);
}

/* Brings a row up to its floor by way of a column, and has their two variables change places. */
static void pivot(struct llvm_simplex *simplex, size_t row, size_t column)
{
	size_t lifted = simplex->in_row[row], raised = simplex->in_column[column];
	struct llvm_simplex_variable *variable = &simplex->variables[lifted];
	double *weights = row_at(simplex, row), weight = weights[column];

	move(simplex, column, (variable->floor - variable->value) / weight);
	variable->column = column;
	simplex->variables[raised].column = NONE;
	simplex->in_column[column] = lifted;
	simplex->in_row[row] = raised;

	/* Solve the row for the raised variable, and put that into the other rows and the costs. */
	for (size_t i = 0; i < simplex->amount_count; i++)
		weights[i] /= -weight;
	weights[column] = 1 / weight;
	for (size_t other = 0; other < simplex->sum_count; other++)
		if (other != row)
			substitute(simplex, row_at(simplex, other), column, weights);
	substitute(simplex, simplex->costs, column, weights);
}

int llvm_simplex_solve(struct llvm_simplex *simplex)
{
	while (spend(simplex, 3 * (simplex->sum_count + simplex->amount_count) + 1)) {
		size_t row = choose_row(simplex);

		if (row == NONE)
			return 1;

		size_t column = choose_column(simplex, row);

		if (column == NONE)
			return 0;
		pivot(simplex, row, column);
	}
	return -E2BIG;
}

double llvm_simplex_amount(const struct llvm_simplex *simplex, size_t amount)
{
	return simplex->variables[amount].value;
}
