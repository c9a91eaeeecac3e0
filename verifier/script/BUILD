load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "script",
    srcs = [
        "player.cc",
        "player.h",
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
    ],
)

cc_test(
    name = "replay_test",
    size = "medium",
    srcs = ["replay_test.cc"],
    deps = [
        ":script",
        "//verifier/postgres:test_support",
    ],
)
