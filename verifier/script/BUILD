load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "script",
    srcs = [
        "global_tables.cc",
        "global_tables.h",
        "player.cc",
        "player.h",
        "purpose.cc",
        "purpose.h",
        "replay.cc",
        "transcript.cc",
    ],
    hdrs = [
        "replay.h",
        "transcript.h",
    ],
    visibility = ["//:engine_users"],
    deps = [
        "//base",
        "//proto:job",
        "//verifier:reporter",
        "//verifier/postgres",
        "@conda//:absl",
        "@conda//:re2",
    ],
)

cc_test(
    name = "replay_test",
    size = "medium",
    srcs = ["replay_test.cc"],
    deps = [
        ":script",
        "//verifier/postgres:test_support",
        "//verifier/verdict",
    ],
)
