load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "jobs",
    apart = ["search_speed.cc"],
    copts = ["-O0"],
    test_deps = ["//postgres/testing"],
    deps = [
        "//jobs/bench",
        "//jobs/mutate",
        "//jobs/script",
        "//profiles",
        "//verifier/search",
    ],
)

cc_binary(
    name = "search_speed",
    testonly = True,
    srcs = ["search_speed.cc"],
    deps = [
        ":jobs",
        "//postgres/testing",
    ],
)
