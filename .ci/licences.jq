# Reads `cargo metadata`, and prints each package that offers no permissive licence.
def permissive: IN(
  "0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "ISC", "MIT", "Unicode-3.0",
  "Unlicense", "Zlib", "bzip2-1.0.6"
);

# Splitting at AND first is exact for "(A OR B) AND C", and stricter for "A OR (B AND C)".
def acceptable: gsub("[()]"; "") | all(splits(" AND "); any(splits(" OR | ?/ ?"); permissive));

.packages[] | select(.license // "none" | acceptable | not) | "\(.name): \(.license)"
