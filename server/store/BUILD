load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "store",
    copts = ["-O0"],
    deps = [
        "//proto:service",
        "//report",
        "//server/history",
        "//verifier/verdict",
        "@conda//:sqlite3",
    ],
)
