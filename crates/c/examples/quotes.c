/* Writes a quote for the symbol in the argument, and prints the snapshot.
 *
 *   cc quotes.c $(pkg-config --cflags --libs ticksnap) && ./a.out AAPL
 */
#include <stdio.h>
#include <stdlib.h>
#include <ticksnap.h>

typedef struct {
  double bid, ask;
} quote;

static const ticksnap_field quote_fields[] = {TICKSNAP_FIELD(quote, bid, "f64"), TICKSNAP_FIELD(quote, ask, "f64")};
static const ticksnap_record_type quote_type = TICKSNAP_RECORD_TYPE(quote, quote_fields);

static void check(ticksnap_status status) {
  if (status < 0) {
    fprintf(stderr, "%s\n", ticksnap_last_error());
    exit(1);
  }
}

int main(int argc, char **argv) {
  const ticksnap_snapshot snapshot = {.name = "quotes"};
  const quote newest = {.bid = 189.5, .ask = 189.75};
  ticksnap_writer *writer;
  ticksnap_reader *reader;
  ticksnap_cut *cut;

  check(ticksnap_writer_open(&snapshot, &quote_type, NULL, &writer));
  check(ticksnap_write(writer, ticksnap_text_of(argc > 1 ? argv[1] : "AAPL"), ticksnap_now(), &newest, sizeof newest));
  check(ticksnap_writer_close(writer));

  check(ticksnap_reader_open(&snapshot, &quote_type, 0, &reader));
  check(ticksnap_reader_cut(reader, NULL, false, &cut));
  for (size_t index = 0; index < ticksnap_cut_count(cut); index++) {
    const ticksnap_row *row = &ticksnap_cut_rows(cut)[index];
    const quote *stored = row->record;
    printf("%.*s %g %g\n", (int)row->symbol.len, row->symbol.data, stored->bid, stored->ask);
  }
  ticksnap_cut_free(cut);
  ticksnap_reader_free(reader);
  return 0;
}
