// Keeps the last quotes of each venue, and follows them.
//
//   c++ -std=c++17 venues.cpp $(pkg-config --cflags --libs ticksnap) && ./a.out
#include <array>
#include <iostream>
#include <ticksnap.hpp>

struct Quote {
  double bid;
  char venue[8];

  static std::array<ticksnap_field, 2> fields() {
    return {{TICKSNAP_FIELD(Quote, bid, "f64"), TICKSNAP_FIELD(Quote, venue, "string[8]")}};
  }
};

int main() try {
  ticksnap_snapshot snapshot{};
  snapshot.name = "venues";
  ticksnap_writer_options options{};
  options.num_ticks = 10;
  options.group_by = "venue";
  options.remove_snapshot_upon_start = 1;

  ticksnap::Writer<Quote> writer(snapshot, options);
  writer.write("AAPL", ticksnap_now(), {189.5, "XNAS"});

  const ticksnap::Reader<Quote> reader(snapshot);
  auto follower = reader.follow();
  writer.write("AAPL", ticksnap_now(), {189.25, "ARCX"});
  writer.update(writer.series_in("AAPL", {0, "XNAS"}), ticksnap_now(), [](Quote &quote) { quote.bid += 0.25; });

  while (auto event = follower.poll()) {
    if (event->kind == TICKSNAP_EVENT_CUT) std::cout << "cut of " << event->rows().size() << '\n';
    if (event->kind == TICKSNAP_EVENT_TICK) std::cout << event->tick().record().venue << ' ' << event->tick().record().bid << '\n';
  }
  std::cout << reader.groups("AAPL").size() << " venues, " << reader.series_in("AAPL", {0, "XNAS"}).last_n(5).size() << " ticks on XNAS\n";
  for (const auto row : reader.cut()) std::cout << row.symbol() << ' ' << row.record().bid << '\n';
  writer.close();
  std::cout << (reader.status().closed && !reader.writer_alive() ? "closed" : "open") << '\n';
} catch (const ticksnap::Error &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
