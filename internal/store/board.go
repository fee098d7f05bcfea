package store

const boardTables = ``
