#include <heapcore/browse/model.h>

#include <string.h>

struct hc_browse_tab *hc_browse_add_tab(struct hc_browse_model *model, const char *title,
					const char *if_empty, struct hc_total whole)
{
	HC_PUSH(&model->tabs, {.title = title, .if_empty = if_empty});
	struct hc_browse_tab *tab = &HC_LAST(&model->tabs);

	HC_PUSH(&tab->rows, {.label = "", .total = whole});
	*hc_map_at(&tab->by_key, 0) = 0;
	return tab;
}

uint32_t hc_browse_add_row(struct hc_browse_model *model, struct hc_browse_row row)
{
	struct hc_browse_tab *tab = &HC_LAST(&model->tabs);
	struct hc_browse_row *parent = &tab->rows.items[row.parent];
	uint32_t index = tab->rows.count;

	row.label = hc_names_intern(&model->strings, row.label);
	row.key = hc_hash_mix(parent->key, row.key);
	// Siblings of one name are told apart by their place.
	while (hc_map_find(&tab->by_key, row.key))
		row.key = hc_hash_mix(row.key, parent->children.count + 1);
	*hc_map_at(&tab->by_key, row.key) = index;
	HC_PUSH(&parent->children, index);
	HC_PUSH(&tab->rows, row);
	return index;
}

const struct hc_browse_row *hc_browse_find_row(const struct hc_browse_model *model,
					       const char *title, uint64_t key)
{
	HC_EACH(tab, &model->tabs) {
		const uint64_t *index =
			strcmp(tab->title, title) ? NULL : hc_map_find(&tab->by_key, key);
		if (index)
			return &tab->rows.items[*index];
	}
	return NULL;
}

void hc_browse_model_destroy(struct hc_browse_model *model)
{
	if (!model)
		return;
	HC_EACH(tab, &model->tabs) {
		HC_EACH(row, &tab->rows)
			free(row->children.items);
		free(tab->rows.items);
		hc_map_deinit(&tab->by_key);
	}
	free(model->tabs.items);
	hc_names_deinit(&model->strings);
	free(model);
}
