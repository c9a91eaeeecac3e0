# Compiled into the program, by //profiles:embed.
filegroup(
    name = "series",
    srcs = glob(
        [
            "*/*.patch",
            "*/*.tsv",
        ],
        exclude = ["master/*"],
    ),
    visibility = ["//profiles:__pkg__"],
)
