/* The prebuilt libraries would otherwise call our instrumented copies of these templates, and
   ThreadSanitizer, which cannot see the libraries' locks, would report races inside them. */
{
  local: _ZNSt*; _ZNKSt*; _ZSt*; _ZN9__gnu_cxx*; _ZNK9__gnu_cxx*; _ZN4absl*; _ZNK4absl*;
};
