#include "server/moving/follower.h"
#include "server/moving/redis_files.h"

namespace millrace::moving {

void import_data(const Import& plan, const server::Environment& environment, persistence::Disk& folder,
                 const Print& print) {
  std::optional<RedisFiles> files;
  if (const auto* path = std::get_if<Bytes>(&plan.source)) files.emplace(*path);
  Destination destination{plan, environment, folder};
  if (files) {
    files->load_into(destination);
    destination.require_complete();
    destination.save();
  } else {
    follow_until_cut_over(std::get<Address>(plan.source), destination, print);
  }
  destination.commit(print);
}

}  // namespace millrace::moving
