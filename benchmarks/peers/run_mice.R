# Rscript run_mice.R FOLDER DRAWS default|ordered
# Imputes each table in FOLDER/tables.csv, writes FOLDER/imputed.csv, and prints mice's seconds.
suppressMessages(library(mice))
arguments <- commandArgs(trailingOnly = TRUE)
tables <- read.csv(file.path(arguments[1], "tables.csv"))
seconds <- 0

impute <- function(table) {
  answers <- table[names(table) != "table"]
  if (arguments[3] == "ordered") answers[] <- lapply(answers, ordered)
  seconds <<- seconds + system.time(
    imputed <- mice(answers, m = as.integer(arguments[2]), printFlag = FALSE, seed = table$table[1]),
    gcFirst = FALSE
  )[["elapsed"]]
  cbind(table = table$table[1], complete(imputed, "long"))
}

imputed <- do.call(rbind, lapply(split(tables, tables$table), impute))
write.csv(imputed, file.path(arguments[1], "imputed.csv"), row.names = FALSE)
cat(seconds)
