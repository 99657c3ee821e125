# Rscript run_mice.R FOLDER DRAWS default|ordered|cart [NOMINAL COLUMN...]
# Imputes each table in FOLDER/tables.csv, writes FOLDER/imputed.csv, and prints mice's seconds.
suppressMessages(library(mice))
arguments <- commandArgs(trailingOnly = TRUE)
tables <- read.csv(file.path(arguments[1], "tables.csv"), stringsAsFactors = TRUE, na.strings = "")
nominal <- arguments[-(1:3)]
seconds <- 0

impute <- function(table) {
  answers <- table[names(table) != "table"]
  answers[nominal] <- lapply(answers[nominal], factor)
  if (arguments[3] == "ordered") answers[] <- lapply(answers, ordered)
  method <- if (arguments[3] == "cart") "cart"
  seconds <<- seconds + system.time(
    imputed <- mice(answers, as.integer(arguments[2]), method, printFlag = FALSE, seed = table$table[1]),
    gcFirst = FALSE
  )[["user.self"]]
  cbind(table = table$table[1], complete(imputed, "long"))
}

imputed <- do.call(rbind, lapply(split(tables, tables$table), impute))
write.csv(imputed, file.path(arguments[1], "imputed.csv"), row.names = FALSE)
cat(seconds)
