load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "store",
    copts = ["-O0"],
    test_deps = ["//server/history"],
    deps = [
        "//proto:service",
        "//verifier/verdict",
        "@conda//:sqlite3",
    ],
)
