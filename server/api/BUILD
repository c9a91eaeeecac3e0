load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "api",
    copts = ["-O0"],
    test_deps = ["//server/testing"],
    deps = [
        "//postgres/source",
        "//proto:health",
        "//proto:service_grpc",
        "//report",
        "//server/history",
        "//server/scheduler",
        "@conda//:grpc++_reflection",
        "@conda//:re2",
    ],
)
