/*
 * batch.c
 *		idemkey.insert_many(): insert many rows, each under its own key.
 *
 * An uncommitted record blocks other users of its key, so two batches that took
 * the same keys in different orders would deadlock.  Every batch therefore
 * inserts its items in key order, and then returns the results in input order.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "argument.h"
#include "key/json.h"
#include "key/json_list.h"
#include "write/insert.h"

PG_FUNCTION_INFO_V1(idemkey_insert_many);

/*
 * A batch's results stay in memory until its last item is done, so we limit
 * their total size to this multiple of idemkey.max_size.
 */
#define RESULTS_PER_MAX_SIZE 4

typedef struct BatchItem
{
	int number; /* position in the input, from 1 */
	Key *key;
	Jsonb *request;
	Jsonb *identity;
	int result; /* offset in Batch.results, or -1 for no result */
	bool replayed;
	Refusal refusal;
} BatchItem;

typedef struct Batch
{
	BatchItem *items;
	int count;
	JsonList results;
	const BatchItem *current; /* the item to name in an error, or NULL */
} Batch;

static void
item_context(void *arg)
{
	const Batch *batch = arg;

	if (batch->current != NULL)
		errcontext("item %d of %d", batch->current->number, batch->count);
}

/*
 * Store one member ("key", "request" or "identity") of an item's JSON object.
 * A key or identity that is JSON null counts as absent.
 */
static void
read_member(BatchItem *item, const char *name, JsonbValue *value)
{
	bool given = value->type != jbvNull;

	if (strcmp(name, "key") == 0)
	{
		if (given && value->type != jbvString)
			json_wrong_type("key", "string", value);
		if (given)
			item->key =
				key_parse(value->val.string.val, value->val.string.len, NULL);
	}
	else if (strcmp(name, "request") == 0)
		item->request =
			insert_request(JsonbPGetDatum(JsonbValueToJsonb(value)));
	else if (strcmp(name, "identity") != 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("item has an unknown member \"%s\"", name),
			errhint(
				"An item has \"key\", \"request\" and optionally \"identity\"."));
	else if (given)
		item->identity = json_within_limits(
			JsonbPGetDatum(JsonbValueToJsonb(value)), "identity");
}

static void
read_item(BatchItem *item, JsonbValue *value)
{
	JsonbPair *members;

	if (value->type != jbvBinary ||
		!JsonContainerIsObject(value->val.binary.data))
		json_wrong_type("item", "object", value);

	members = json_members(value->val.binary.data);
	for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
	{
		char *name = json_cstring(&members[i].key);

		read_member(item, name, &members[i].value);
		pfree(name);
	}
	pfree(members);

	if (item->key == NULL)
		key_missing();
	if (item->request == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("item has no request"));
}

static void
read_items(Batch *batch, Jsonb *items)
{
	json_check_array(items, "items");
	batch->count = (int) JB_ROOT_COUNT(items);
	batch->items = palloc_extended(batch->count * sizeof(BatchItem),
								   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	for (int i = 0; i < batch->count; i++)
	{
		JsonbValue *item = getIthJsonbValueFromContainer(&items->root, i);

		CHECK_FOR_INTERRUPTS();
		batch->items[i].number = i + 1;
		batch->current = &batch->items[i];
		read_item(&batch->items[i], item);
		pfree(item);
	}
	batch->current = NULL;
}

/*
 * Order items by key, and then by input position, so that of two items with the
 * same key the earlier is inserted and the later is replayed.
 */
static inline int
compare_items(const BatchItem *a, const BatchItem *b)
{
	int order = key_compare(a->key, b->key);

	return order != 0 ? order : a->number - b->number;
}

typedef BatchItem *BatchItemPointer;

#define ST_SORT sort_items
#define ST_ELEMENT_TYPE BatchItemPointer
#define ST_COMPARE(a, b) compare_items(*(a), *(b))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Return pointers to the items, in the order in which to insert them. */
static BatchItem **
sort_by_key(const Batch *batch)
{
	BatchItem **order =
		palloc_extended(batch->count * sizeof(BatchItem *), MCXT_ALLOC_HUGE);

	for (int i = 0; i < batch->count; i++)
		order[i] = &batch->items[i];
	sort_items(order, batch->count);
	return order;
}

/* Copy an item's answer into the batch, enforcing the limit on total size. */
static void
keep_answer(Batch *batch, BatchItem *item, Answer answer)
{
	Size limit = (Size) idemkey_max_size * RESULTS_PER_MAX_SIZE;

	item->replayed = answer.replayed;
	item->result = -1;
	if (answer.result == NULL)
		return;

	if (batch->results.data.len + (Size) VARSIZE(answer.result) > limit)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("results of the batch are too large"),
			errdetail(
				"Together they are limited to %d times idemkey.max_size, or %zu bytes.",
				RESULTS_PER_MAX_SIZE, limit),
			errhint("Send smaller batches."));
	item->result = json_list_add(&batch->results, answer.result);
}

/*
 * Insert or replay each item, in key order.  With skip_refused, a refused
 * item is only marked as such, instead of failing the whole batch.
 */
static void
insert_items(Batch *batch, Insert *insert, text *scope, bool skip_refused)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey item", ALLOCSET_DEFAULT_SIZES);
	BatchItem **order = sort_by_key(batch);

	insert->series = series_begin(insert->table);
	for (int i = 0; i < batch->count; i++)
	{
		BatchItem *item = order[i];
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		batch->current = item;
		insert->request = item->request;
		keep_answer(batch, item,
					insert_once(insert, (RecordId){scope, item->key},
								item->identity,
								skip_refused ? &item->refusal : NULL));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	batch->current = NULL;
	series_end(insert->series);
	MemoryContextDelete(scratch);
}

/* Return an item's row: (key, result, replayed, error). */
static void
add_item_row(FunctionCallInfo fcinfo, const Batch *batch, const BatchItem *item)
{
	Jsonb *result =
		item->result >= 0 ? json_list_at(&batch->results, item->result) : NULL;
	bool refused = item->refusal != REFUSAL_NONE;
	Datum values[] = {
		PointerGetDatum(item->key), PointerGetDatum(result),
		BoolGetDatum(item->replayed),
		refused ? CStringGetTextDatum(refusal_sqlstate(item->refusal)) : 0};
	bool nulls[] = {false, result == NULL, refused, !refused};

	call_add_row(fcinfo, values, nulls);
}

/* insert_many(target, items, scope, skip_refused) */
Datum
idemkey_insert_many(PG_FUNCTION_ARGS)
{
	Jsonb *items = DatumGetJsonbP(argument_required(fcinfo, 1, "items"));
	text *scope = call_scope(fcinfo, 2);
	Insert insert = insert_open(fcinfo);
	Batch batch = {.results = json_list()};
	ErrorContextCallback context = {error_context_stack, item_context, &batch};

	call_begin_rows(fcinfo);
	error_context_stack = &context;
	read_items(&batch, items);
	insert_items(&batch, &insert, scope, !PG_ARGISNULL(3) && PG_GETARG_BOOL(3));
	error_context_stack = context.previous;
	relation_close(insert.table, NoLock);

	for (int i = 0; i < batch.count; i++)
		add_item_row(fcinfo, &batch, &batch.items[i]);
	PG_RETURN_VOID();
}
