# Stands in for a download: the distribution's protobuf does not use utf8_range.
