load("//bazel:folder.bzl", "cc_folder")

# The service lists and prunes the cache, and the command line packs folders.
cc_folder(
    name = "source",
    also_for = [
        "clients",
        "server",
    ],
    copts = ["-O0"],
    test_deps = ["//postgres/testing"],
    deps = [
        "//base",
        "@conda//:archive",
        "@conda//:re2",
    ],
)
