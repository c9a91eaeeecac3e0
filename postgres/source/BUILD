load("//bazel:folder.bzl", "cc_folder")

# The service lists and prunes the cache.
cc_folder(
    name = "source",
    also_for = ["server"],
    copts = ["-O0"],
    test_deps = ["//postgres/testing"],
    deps = [
        "//base",
        "@conda//:archive",
        "@conda//:re2",
    ],
)
